/* What a room's home has beside its credentials. */
#include "programs/test/lived_in.h"

#include <stddef.h>

const struct lived_in_file lived_in_files[] = {
    {".npmrc", "ignore-scripts=true\n//registry.test/:_authToken=", "\n", NULL},
    {".config/pip/pip.conf", "[global]\nindex-url = https://ada:", "@index.test/simple\n", NULL},
    {".cargo/config.toml", "[registries.own]\n# ", "\n", NULL},
    {".m2/settings.xml", "<settings><offline>true</offline><servers><server><password>",
     "</password></server></servers></settings>\n", NULL},
    {".gitconfig", "[include]\npath = .gitconfig.work\n[url \"https://",
     "@host.test/\"]\ninsteadOf = host:\n", NULL},
    {".gitconfig.work", "[user]\nemail = ada@work.test\n[http]\nextraHeader = X-Private: ", "\n", NULL},
    {".cache/pip/wheel", "a download\n", NULL, NULL},
    {"venv/pyvenv.cfg", "home = /usr/bin\n", NULL, NULL},
    {"venv/pip.conf", "[global]\nindex-url = https://ada:", "@index.test/simple\n", NULL},
    {"venv/bin/python", "#!/bin/sh\n", NULL, NULL},
    {"project/.git/HEAD", "ref: refs/heads/main\n", NULL, NULL},
    {"project/pyvenv.cfg", "home = /usr/bin\n", NULL, NULL},
    {"project/bin/program", "#!/bin/sh\n", NULL, NULL},
    {"project/.env", "KEY=", "\n", NULL},
    {"bin/key", NULL, NULL, CANARY_KEY},
    {"bin/directory", NULL, NULL, ROOM_OUTSIDE},
    {NULL, NULL, NULL, NULL},
};
