/* Tries each place for a cache in turn, and runs the program from the first that works.
 *
 * There are two locks, both of which end with their process, however it ends. Whoever changes the cache holds the
 * cache's lock. Whoever runs a version holds a shared lock on its folder, which also keeps systemd-tmpfiles away. */

#include "launcher.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define PROGRAM "appliance"
#define DAMAGED "This executable is damaged or incomplete. Download or build it again"

static const struct place {
    const char *variable, *suffix;
    bool is_shared;
} PLACES[] = {
    {"XDG_CACHE_HOME", "", false}, {"HOME", "/.cache", false}, {"TMPDIR", "", true},
    {NULL, "/var/tmp", true},      {NULL, "/tmp", true},       {NULL, "/dev/shm", true},
};

static _Noreturn void fail(const char *message) {
    fprintf(stderr, "Error: %s.\n", message);
    exit(1);
}

/* A copy that the program inherits, clear of the low numbers that a shell may redirect. */
static int inherited(int descriptor) { return fcntl(descriptor, F_DUPFD, 10); }

static int open_version(int cache, const char *id) {
    int folder = openat(cache, id, OPEN_FOLDER);
    if (folder >= 0) flock(folder, LOCK_SH);
    return folder;
}

/* The version's folder, whole and locked; or -1, with errno set. */
static int prepare_version(const struct payload *payload, int cache) {
    int folder = open_version(cache, payload->id);
    if (folder >= 0 && is_unpacked(payload, folder)) {
        if (flock(cache, LOCK_EX | LOCK_NB) == 0) remove_other_versions(cache, payload->id);
        return folder;
    }
    close(folder);
    if (flock(cache, LOCK_EX) != 0) return -1;
    remove_other_versions(cache, payload->id);
    unlinkat(cache, payload->id, 0); /* In case a file has taken the folder's name. */
    if (mkdirat(cache, payload->id, 0755) != 0 && errno != EEXIST) return -1;
    folder = open_version(cache, payload->id);
    if (folder < 0 || unpack(payload, folder)) return folder;
    int error = errno;
    close(folder);
    remove_if_unused(cache, payload->id);
    errno = error;
    return -1;
}

/* Returns only if the program cannot run from a cache in `parent`, and gives the reason. */
static const char *run_from(const char *parent, bool is_shared, const struct payload *payload, char **arguments) {
    static char path[PATH_MAX];
    int cache;
    const char *failure = is_shared ? NULL : make_parent(parent);
    if (failure || (failure = open_cache(parent, is_shared, path, &cache))) return failure;

    int folder = prepare_version(payload, cache), error = errno;
    close(cache);
    if (folder < 0 && error == EBADMSG) fail(DAMAGED);
    if (folder < 0) return strerror(error);

    int lock = inherited(folder);
    sprintf(path + strlen(path), "/%s/" PROGRAM, payload->id);
    arguments[0] = path;
    execv(path, arguments);
    error = errno;
    if (error == ENOENT && access(path, F_OK) == 0) fail("This executable needs glibc, and this system has none");
    close(lock);
    close(folder);
    return strerror(error);
}

int main(int count, char **arguments) {
    if (count < 1) return 1;
    const char *started_as = (const char *)getauxval(AT_EXECFN); /* Unlike /proc/self/exe, it needs no /proc. */
    int executable = open(started_as, O_RDONLY | O_CLOEXEC);
    if (executable < 0) fail("This executable must be readable, since it unpacks itself");
    struct payload payload;
    if (!read_payload(executable, &payload)) fail(DAMAGED);

    /* For appliance/__init__.py and appliance/server/unpacked_files.py. */
    char text[PATH_MAX];
    setenv("_MUSESPACE_EXECUTABLE", realpath(started_as, text) ? text : started_as, true);
    sprintf(text, "%d", inherited(executable));
    setenv("_MUSESPACE_EXECUTABLE_FD", text, true);

    char *reasons;
    size_t length;
    FILE *report = open_memstream(&reasons, &length);
    umask(022);
    for (const struct place *place = PLACES; place < PLACES + sizeof PLACES / sizeof *PLACES; place++) {
        const char *prefix = place->variable ? getenv(place->variable) : "";
        if (place->variable && (!prefix || prefix[0] != '/')) continue;
        snprintf(text, sizeof text, "%s%s", prefix, place->suffix);
        fprintf(report, "  %s: %s.\n", text, run_from(text, place->is_shared, &payload, arguments));
    }
    fclose(report);
    fputs(reasons, stderr);
    fail("There is nowhere to unpack. Set XDG_CACHE_HOME to a folder of your own that is not mounted noexec");
}
