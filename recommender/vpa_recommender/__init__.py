"""The recommender: usage in; recommendations and checkpoints out."""
