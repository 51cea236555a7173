"""One evaluator for every network and task."""
