/* The launcher is the start of the one-file executable. It unpacks the folder that packaging/pack.py appended to it,
 * once, into a private cache, and then becomes the program in that folder. */

#define _GNU_SOURCE
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#define ID_LENGTH 32
#define OPEN_FOLDER (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

/* Format 1: the launcher, each file's zlib stream, an entry for each file, and the trailer. */
#define FORMAT "MUSEPAK1"

struct entry {
    uint64_t offset, packed_size, size, mode; /* A symbolic link's content is its target. */
    char path[224];
};

struct trailer {
    char id[ID_LENGTH]; /* A hash of all that precedes it, in hexadecimal. It names the unpacked folder. */
    uint64_t entries_offset, entry_count;
    char format[8];
};

struct payload {
    const unsigned char *bytes;
    const struct entry *entries;
    uint64_t entry_count;
    char id[ID_LENGTH + 1];
};

/* payload.c */
bool is_id(const char *name);
bool read_payload(int executable, struct payload *payload);
bool is_unpacked(const struct payload *payload, int folder);
bool unpack(const struct payload *payload, int folder); /* On failure errno is set, to EBADMSG for a damaged stream. */

/* cache.c. A function that returns text returns NULL on success, and otherwise the reason for its failure. */
const char *make_parent(const char *path);
const char *open_cache(const char *parent, bool is_shared, char path[PATH_MAX], int *cache);
void remove_tree(int parent, const char *name);
void remove_if_unused(int cache, const char *id);
void remove_other_versions(int cache, const char *id);
