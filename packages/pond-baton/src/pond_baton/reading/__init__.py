"""Reading a conversation for what the next agent needs. Everything here quotes; nothing paraphrases."""
