"""What every domain shares: arithmetic, spaces, middleware, rollouts and files."""
