tracks: null  # a file or folder; without one, plays are simulated
labels: null
views: null
