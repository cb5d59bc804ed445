"""What the recommender, the updater and the admission webhook share."""
