"""Recall through the real hook: how often it points to the right session, and keeps silent when it should.

    python benchmarks/recall.py CORPUS LABELS [--store FOLDER] [--sides tuning] [--no-embeddings]

LABELS holds recall.json: for each model-labelled `prompt`, its `kind`, its `project` and the right `sessions`. A chore
is asked as the session that it came `from`. The status is 1 if a target is missed.
"""

import sys
import uuid

from hooked import POINTER, hook_on
from labelled import argument_parser, corpus_archive, entries
from split import SIDES

TARGETS = {"right on past work": (("past",), 70), "silent on the rest": (("unrelated", "chore"), 92)}


def main() -> int:
    parser = argument_parser(__doc__)
    parser.add_argument(
        "--no-embeddings", dest="embeddings", action="store_false", help="as `pond init` with this flag"
    )
    arguments = parser.parse_args()
    prompts, missed = entries(arguments, "recall", "prompt"), False
    embeddings = arguments.embeddings
    with corpus_archive(arguments, embeddings=embeddings), hook_on(arguments.store, embeddings=embeddings) as ask:
        for each in prompts:
            pointed = POINTER.findall(ask(each["prompt"], each["project"], each.get("from") or str(uuid.uuid4())))
            each["good"] = bool({*pointed} & {*each["sessions"]}) if each["kind"] == "past" else not pointed
            if arguments.misses and not each["good"]:
                print(f"  {each['kind']}, {len(pointed)} pointers: {each['prompt']}")
    for side in arguments.sides:
        for name, (kinds, target) in TARGETS.items():
            good = [each["good"] for each in prompts if each["kind"] in kinds and SIDES[side](each["side"])]
            print(f"{side}: {name} for {sum(good)} of {len(good)} ({100 * sum(good) / len(good):.0f}%)")
            missed |= 100 * sum(good) < target * len(good)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
