# For the built-in networks. The Gulf's strait is Hormuz on small and full.
version: 1
name: Hormuz closed
events:
  - Gulf strait closed from week 10 for 12 weeks
