"""For teachers: handouts, worksheets and grading. See docs/teachers."""
