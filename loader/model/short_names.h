/* The ways in which a type's name is shortened for people, in place. */
#pragma once

#define RC_NO_MODULE "<no module>"

/* "Swift.Array<App.Node>" becomes "Array<App.Node>": that module says the least. */
void rc_drop_standard_module(char *name);

/* "App.Cache<App.Key>.Entry" becomes "Cache<Key>.Entry". */
void rc_drop_all_modules(char *name);
