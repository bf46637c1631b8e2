"""What happens in every sample: a small project with a failing check, and the words that are said about it."""

HOME = "/home/ada"
PROJECT = f"{HOME}/tides"
WRONG, RIGHT = "Ålesund,-1.9", "Ålesund,1.9"
FILES = {
    "tides.csv": f"port,metres\n{WRONG}\n横浜,1.7\nSaint-Malo,12.1\n",
    "check.sh": 'if grep ",-" tides.csv; then echo "negative height" >&2; exit 1; fi\necho "3 ports ✓"\n',
}
CHECK, FAILURE, SUCCESS = "sh check.sh", f"{WRONG}\nnegative height", "3 ports ✓"

FIX = "The tide table for Ålesund looks wrong 🌊. Run the check and fix it."
THOUGHT = "The check will name the bad row, so I run it before guessing."
STARTING = "I will run the check first."
DIAGNOSIS = "A height cannot be negative: the sign is a typo."
FIXED = "Fixed: Ålesund had a stray minus sign. The check passes for all three ports, 横浜 included."

DELEGATE = "Have a helper find the port with the highest tide."
TASK_NAME = "Find highest tide"
TASK = "Survey the table and name the port whose tide is highest."
FINDING = "Saint-Malo, at 12.1 metres."
REPORTED = "The helper says that Saint-Malo has the highest tide."

ASK_NOTES = "Write down what we learned in NOTES.md."
NOTES = "# Marées\n\nHeights are never negative.\n"
NOTED = "I wrote NOTES.md."
SUMMARY = "We removed a minus sign from the Ålesund row of tides.csv, and wrote NOTES.md."
ASK_AGAIN = "Remind me, which row was broken?"
RECALLED = "It was the Ålesund row."

ASIDE = "What is a neap tide? Réponds en français."
ASIDE_ANSWER = "Une morte-eau : la marée la plus faible, aux quartiers de lune."
