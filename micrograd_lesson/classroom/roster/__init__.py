"""Who is in the class, and who handed in what."""
