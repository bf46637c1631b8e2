"""Recall on real sessions: how often it points to the right one, and how often it keeps silent when it should.

    python benchmarks/recall.py ../shared/corpus [--store FOLDER]

The prompts are model-labelled. The status is 1 if a target is missed on all of them together.
"""

import sys

from labelled import argument_parser, corpus_archive, is_gold, labels

TARGETS = {"right": 80, "silent": 90}
HALVES = {"tuning": slice(0, None, 2), "held out": slice(1, None, 2), "all": slice(None)}


def main() -> int:
    arguments = argument_parser(__doc__).parse_args()
    prompts = labels("recall")
    with corpus_archive(arguments.corpus, arguments.store) as archive:
        outcomes = {
            "right": {
                prompt: any(is_gold(pointer.session_id, gold) for pointer in archive.recall(prompt).pointers)
                for prompt, gold in prompts["past"]
            },
            "silent": {prompt: not archive.recall(prompt).pointers for prompt in prompts["unrelated"]},
        }
        reworded = [
            any(is_gold(pointer.session_id, gold) for pointer in archive.recall(question).pointers)
            for question, gold in labels("questions")["paraphrase"]
        ]
    print(f"right for the paraphrases that search is measured on: {sum(reworded)} of {len(reworded)}")
    for name, outcome in outcomes.items():
        halves = {half: list(outcome.values())[which] for half, which in HALVES.items()}
        print(f"{name}:", ", ".join(f"{half} {sum(some)} of {len(some)}" for half, some in halves.items()))
        for prompt in (prompt for prompt, good in outcome.items() if arguments.misses and not good):
            print(f"  not {name}: {prompt}")
    return int(any(100 * sum(found.values()) < TARGETS[name] * len(found) for name, found in outcomes.items()))


if __name__ == "__main__":
    sys.exit(main())
