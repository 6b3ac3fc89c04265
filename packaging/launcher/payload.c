/* Reading the appended files, and making a folder match them. */

#include "launcher.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* From zlib, which Python needs too. Declared here so that building needs no zlib headers. */
int uncompress(unsigned char *target, unsigned long *size, const unsigned char *source, unsigned long source_size);

/* A file is given this modification time once it is whole and on disk. Any later write changes the time, so each start
 * can check every file without reading it. */
#define WHOLE_MTIME 946684800
#define PARTIAL ".partial"

bool is_id(const char *name) { return strspn(name, "0123456789abcdef") == ID_LENGTH && !name[ID_LENGTH]; }

bool read_payload(int executable, struct payload *payload) {
    struct trailer trailer;
    off_t end = lseek(executable, -(off_t)sizeof trailer, SEEK_END);
    if (end < 0 || read(executable, &trailer, sizeof trailer) != sizeof trailer) return false;
    if (memcmp(trailer.format, FORMAT, sizeof trailer.format) != 0 || trailer.entries_offset > (uint64_t)end ||
        trailer.entry_count != (end - trailer.entries_offset) / sizeof(struct entry))
        return false;
    payload->bytes = mmap(NULL, end, PROT_READ, MAP_PRIVATE, executable, 0);
    if (payload->bytes == MAP_FAILED) return false;
    payload->entries = (const struct entry *)(payload->bytes + trailer.entries_offset);
    payload->entry_count = trailer.entry_count;
    snprintf(payload->id, sizeof payload->id, "%.*s", ID_LENGTH, trailer.id);
    for (const struct entry *entry = payload->entries; entry < payload->entries + payload->entry_count; entry++)
        if (entry->offset > (uint64_t)end || entry->packed_size > end - entry->offset ||
            entry->path[sizeof entry->path - 1] != '\0')
            return false;
    return is_id(payload->id);
}

static bool is_whole(const struct entry *entry, int folder) {
    struct stat found;
    uint64_t compared = S_IFMT | S_IRUSR | (entry->mode & S_IXUSR);
    return fstatat(folder, entry->path, &found, AT_SYMLINK_NOFOLLOW) == 0 &&
           (found.st_mode & compared) == (entry->mode & compared) && (uint64_t)found.st_size == entry->size &&
           (S_ISLNK(found.st_mode) || found.st_mtime == WHOLE_MTIME);
}

bool is_unpacked(const struct payload *payload, int folder) {
    for (uint64_t i = 0; i < payload->entry_count; i++)
        if (!is_whole(&payload->entries[i], folder)) return false;
    return true;
}

/* Makes the folders that lead to an entry, and removes anything of the wrong kind that is in the way. */
static bool clear_the_way(const struct entry *entry, int folder) {
    char path[sizeof entry->path];
    struct stat found;
    strcpy(path, entry->path);
    for (char *slash = path; (slash = strchr(slash, '/')); *slash++ = '/') {
        *slash = '\0';
        if (fstatat(folder, path, &found, AT_SYMLINK_NOFOLLOW) == 0 && S_ISDIR(found.st_mode)) continue;
        unlinkat(folder, path, 0);
        if (mkdirat(folder, path, 0755) != 0) return false;
    }
    if (fstatat(folder, path, &found, AT_SYMLINK_NOFOLLOW) == 0 && S_ISDIR(found.st_mode)) remove_tree(folder, path);
    remove_tree(folder, PARTIAL);
    return true;
}

static bool write_partial(const struct entry *entry, const unsigned char *content, int folder) {
    if (S_ISLNK(entry->mode)) return symlinkat((const char *)content, folder, PARTIAL) == 0;
    int file = openat(folder, PARTIAL, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, entry->mode & 0755);
    if (file < 0) return false;
    uint64_t done = 0;
    for (ssize_t written; done < entry->size && (written = write(file, content + done, entry->size - done)) > 0;)
        done += written;
    const struct timespec times[] = {{.tv_nsec = UTIME_NOW}, {.tv_sec = WHOLE_MTIME}};
    bool whole = done == entry->size && fdatasync(file) == 0 && futimens(file, times) == 0;
    return close(file) == 0 && whole;
}

/* Writes only what is missing or altered, each file by a rename, so a program that runs from the folder is unharmed. */
bool unpack(const struct payload *payload, int folder) {
    for (const struct entry *entry = payload->entries; entry < payload->entries + payload->entry_count; entry++) {
        if (is_whole(entry, folder)) continue;
        unsigned long size = entry->size;
        unsigned char *content = calloc(size + 1, 1);
        if (!content) return false;
        bool intact = uncompress(content, &size, payload->bytes + entry->offset, entry->packed_size) == 0;
        errno = EBADMSG;
        bool done = intact && size == entry->size && clear_the_way(entry, folder) &&
                    write_partial(entry, content, folder) && renameat(folder, PARTIAL, folder, entry->path) == 0;
        free(content);
        if (!done) return false;
    }
    return true;
}
