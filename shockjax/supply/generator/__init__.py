"""The scenario generator: regimes, the cascade of events that they drive, and demand."""
