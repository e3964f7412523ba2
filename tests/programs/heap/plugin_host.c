/* Loads a plugin by its bare name, in the way that argv[1] names, and has it free a block. With
 * -DPLUGIN it is that plugin. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#ifdef PLUGIN
void release(void *block)
{
    free(block);
}
#else
int main(int argc, char **argv)
{
    const char *way = argv[argc - 1];
    int mode = RTLD_NOW | (strcmp(way, "deep") == 0 ? RTLD_DEEPBIND : 0);
    Lmid_t space = strcmp(way, "new-namespace") == 0 ? LM_ID_NEWLM : LM_ID_BASE;
    void *plugin = strstr(way, "namespace") ? dlmopen(space, "libplugin.so", mode)
                                            : dlopen("libplugin.so", mode);
    if (!plugin)
        return 1;
    void (*release)(void *) = dlsym(plugin, "release");
    void *volatile block = malloc(20 << 20);
    (space == LM_ID_BASE ? release : free)(block);
}
#endif
