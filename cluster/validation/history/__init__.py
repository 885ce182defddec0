"""Records what each validation found, and says what has changed since."""
