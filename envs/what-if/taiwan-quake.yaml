# For the built-in networks.
version: 1
name: Earthquake in Taiwan
events:
  - Taiwan fabs down from week 8 for 4 weeks
  - Taiwan fabs down by 40% from week 12 for 8 weeks
  - Taiwan grid down by 30% from week 8 for 2 weeks
