"""The guesswork: tables as journals and people lay them out, with no standard to say what each line is."""
