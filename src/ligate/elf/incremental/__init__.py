"""`--incremental`: patch the last output, if that is certain to give the program that a full link would.

The first link is an ordinary one that leaves room in its sections, and records who defines and who mentions
each name, and where each input section went. A patch is then a *small link*, through the ordinary passes, of:

- the *fresh* files, which the last link did not load: the changed, the added and the newly extracted;
- *context* files, which are unchanged, but refer to something that moves or hold code that is needed again.
  Their sections are *pinned* where they are, and only their relocations against what moved are applied;
- the shared libraries that those use.

Every other name gets its recorded address. The sections of the files that are *gone* make room for the fresh
ones. The small link finds out what context it lacks, and is then run again with it. Nothing is written until
all is known to fit, and at any doubt `Unpatchable` is raised. docs/incremental.md has the details.
"""
