# For any shop.
version: 1
name: Power cut
events:
  - all machines down from 20 for 10
