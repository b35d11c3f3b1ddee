# For shops with jobs J0 and J1.
version: 1
name: Two rush orders
events:
  - rush order like J0 at 10
  - rush order like J1 at 25
