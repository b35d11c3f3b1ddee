version: 1
name: A bad spring
events:
  - Gulf strait closed from week 10 for 4 weeks with 2 weeks' notice
  - event: tariff
    target: US
    good: chip_le
    severity: 25%
    start: 6
    end: 9
  - {event: down, target: Taiwan grid, from: 3, for: 2.5, severity: 0.4}
