"""`vpa backtest`: replays recorded usage through the recommender and the drift rules."""
