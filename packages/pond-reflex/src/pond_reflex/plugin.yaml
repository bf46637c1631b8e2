name: pond-reflex
version: 0.1.0+source
kind: standalone
description: Puts pointers to relevant past work before the model on each turn.
provides_hooks: [pre_llm_call]
