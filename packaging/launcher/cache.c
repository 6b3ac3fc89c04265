/* The cache: a folder that no other user can alter, with a folder in it for each version that is in use. */

#include "launcher.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define CACHE_NAME "musespace-appliance"

/* Code is loaded by its path for as long as the program runs, so whoever can rename any folder above it can replace
 * it. The owner of / counts as root, which has another number inside a user namespace. */
static const char *resolve_trusted(const char *folder, char resolved[PATH_MAX]) {
    char copy[PATH_MAX];
    struct stat root, found;
    if (!realpath(folder, resolved) || stat("/", &root) != 0) return strerror(errno);
    for (char *step = strcpy(copy, resolved); strcmp(step, "/") != 0; step = dirname(step)) {
        if (lstat(step, &found) != 0) return strerror(errno);
        if (found.st_uid != geteuid() && found.st_uid != 0 && found.st_uid != root.st_uid)
            return "It, or a folder above it, belongs to another user";
        if (found.st_mode & (S_IWGRP | S_IWOTH) && !(found.st_mode & S_ISVTX))
            return "Other users can write to it, or to a folder above it";
    }
    return NULL;
}

/* Makes ~/.cache, say, but neither a missing home nor a folder in another user's. */
const char *make_parent(const char *path) {
    char copy[PATH_MAX], above[PATH_MAX];
    if (access(path, F_OK) == 0) return NULL;
    snprintf(copy, sizeof copy, "%s", path);
    const char *failure = resolve_trusted(dirname(copy), above);
    return failure ? failure : mkdir(path, 0700) == 0 || errno == EEXIST ? NULL : strerror(errno);
}

/* In a shared parent, such as /tmp, the name has the user's number, and names that others have taken are passed over. */
const char *open_cache(const char *parent, bool is_shared, char path[PATH_MAX], int *cache) {
    struct statvfs mount;
    struct stat found;
    const char *failure = resolve_trusted(parent, path);
    if (failure) return failure;
    if (statvfs(path, &mount) == 0 && mount.f_flag & ST_NOEXEC) return "It is mounted noexec";
    if (strpbrk(path, ":;$")) return "Libraries cannot be loaded from a path with : ; or $ in it";
    if (strlen(path) > PATH_MAX / 2) return strerror(ENAMETOOLONG);

    char *name = path + strlen(path);
    for (unsigned attempt = 0;; attempt++) {
        if (is_shared) sprintf(name, "/" CACHE_NAME "-%u-%u", geteuid(), attempt);
        else strcpy(name, "/" CACHE_NAME);
        if (mkdir(path, 0700) != 0 && errno != EEXIST) return strerror(errno);
        if (lstat(path, &found) != 0) return strerror(errno);
        if (S_ISDIR(found.st_mode) && found.st_uid == geteuid() && !(found.st_mode & (S_IWGRP | S_IWOTH))) break;
        if (!is_shared) return "Its " CACHE_NAME " is not a folder that only this user can write to";
    }
    return (*cache = open(path, OPEN_FOLDER)) < 0 ? strerror(errno) : NULL;
}

void remove_tree(int parent, const char *name) {
    if (unlinkat(parent, name, 0) == 0 || errno == ENOENT) return;
    DIR *listing = fdopendir(openat(parent, name, OPEN_FOLDER));
    if (!listing) return;
    for (struct dirent *item; (item = readdir(listing));)
        if (strcmp(item->d_name, ".") && strcmp(item->d_name, "..")) remove_tree(dirfd(listing), item->d_name);
    closedir(listing);
    unlinkat(parent, name, AT_REMOVEDIR);
}

/* A running program holds a shared lock on its version's folder. The caller holds the cache's lock. */
void remove_if_unused(int cache, const char *id) {
    int folder = openat(cache, id, OPEN_FOLDER);
    if (folder < 0) return;
    if (flock(folder, LOCK_EX | LOCK_NB) == 0) remove_tree(cache, id);
    close(folder);
}

void remove_other_versions(int cache, const char *id) {
    DIR *listing = fdopendir(openat(cache, ".", OPEN_FOLDER));
    if (!listing) return;
    for (struct dirent *item; (item = readdir(listing));)
        if (is_id(item->d_name) && strcmp(item->d_name, id) != 0) remove_if_unused(cache, item->d_name);
    closedir(listing);
}
