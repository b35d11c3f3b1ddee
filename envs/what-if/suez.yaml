# For supply/small and supply/full.
version: 1
name: Suez blocked
events:
  - Suez closed by 80% from week 8 for 26 weeks
  - piracy at Suez by 12% from week 8 for 26 weeks
