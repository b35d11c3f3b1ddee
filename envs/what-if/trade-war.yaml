# For the built-in networks.
version: 1
name: Trade war
events:
  - US tariff of 25% from week 6 with 4 weeks' notice
  - sanctions on Russia from week 12
