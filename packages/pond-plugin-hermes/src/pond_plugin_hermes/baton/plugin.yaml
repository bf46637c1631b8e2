name: baton
version: 0.1.0
kind: standalone
description: Compacts a conversation into a validated handoff, with no language model.
