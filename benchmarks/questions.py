"""Search on real sessions: 100 model-labelled questions, in each mode.

    python benchmarks/questions.py ../shared/corpus [--modes fts exact vector hybrid] [--store FOLDER]

Paraphrases search the conversation. Errors, commands and file names search everything, as someone who hunts for one
would ask. A reply's size is that of its text at the default limit.
"""

import statistics
from collections import defaultdict

from labelled import argument_parser, corpus_archive, is_gold, labels

MODES = ["fts", "exact", "vector", "hybrid"]
RANKS = (1, 5)


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--modes", nargs="+", choices=MODES, default=MODES)
    arguments = parser.parse_args()
    kinds = labels("questions")
    embeddings = bool({"vector", "hybrid"} & set(arguments.modes))
    with corpus_archive(arguments.corpus, arguments.store, embeddings=embeddings) as archive:
        columns = [*(f"{kind} ({len(asked)})" for kind, asked in kinds.items()), "all", "median, most chars"]
        print("any@1 / any@5", *(f"{column:>18}" for column in columns))
        for mode in arguments.modes:
            places, sizes = defaultdict(list), []
            for kind, asked in kinds.items():
                for question, gold in asked:
                    reply = archive.search(
                        question, mode=mode, within="conversation" if kind == "paraphrase" else "all"
                    )
                    right = (place for place, hit in enumerate(reply.sessions, 1) if is_gold(hit.session_id, gold))
                    places[kind].append(next(right, float("inf")))
                    sizes.append(len(reply.render()))
                    if arguments.misses and places[kind][-1] > 1:
                        print(f"  {mode}: place {places[kind][-1]} for {question}")
            places["all"] = [place for found in places.values() for place in found]
            cells = [*map(shares, places.values()), f"{statistics.median(sizes):,.0f}, {max(sizes):,}"]
            print(f"{mode:<13}", *(f"{cell:>18}" for cell in cells), flush=True)


def shares(places: list[float]) -> str:
    return " / ".join(f"{100 * sum(place <= rank for place in places) / len(places):.0f}" for rank in RANKS)


if __name__ == "__main__":
    main()
