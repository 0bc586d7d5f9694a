tracks: null  # a file or folder; without one, plays are simulated
labels: null
views: null
simulate:
  count: 200
  seed: 0
  offence_only: false
