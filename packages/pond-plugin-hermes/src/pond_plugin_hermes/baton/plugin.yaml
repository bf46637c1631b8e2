name: baton
version: 0.1.0+source
kind: standalone
description: Compacts a conversation into a validated handoff, with no language model.
