# For shops with a machine M2.
version: 1
name: M2 down
events:
  - machine M2 down from 40 to 90
