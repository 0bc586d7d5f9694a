# Find the clips that are like each query. Writes matches.csv and report.html.
defaults:
  - common
  - method: energy
  - _self_
  - experiment: null

query: null  # a file of tracks, or the name of a clip of the collection
query_video: ${data.video}  # the video of a query file's boxes, if it is another
top: 100  # matches listed for each query
index: null  # an index.pt to search in place of data.tracks
save_index: false  # write index.pt; then the query may be left out
