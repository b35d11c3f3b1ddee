"""What an agent may know: forecasts, warnings and announcements, and the regimes that show or hide them."""
