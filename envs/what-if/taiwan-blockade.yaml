# For supply/small and supply/full.
version: 1
name: Blockade of Taiwan
events:
  - Taiwan Strait closed from week 12 for 16 weeks with 3 weeks' notice
  - strike in Taiwan from week 12 for 16 weeks
