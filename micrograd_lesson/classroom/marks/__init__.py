"""Running the notebooks that were handed in, and reporting their marks."""
