# Align pairs of clips, or two videos. Writes alignments.csv and warps.csv.
defaults:
  - common
  - method: alignment
  - _self_
  - experiment: null

pairs: null  # a table of source and target clips; not needed if there are just two
correspondence: null  # unknown (the default), or ids if tracks with one id are one object

source: null  # in place of tracks: two videos or folders of images
target: null
source_frames: null  # [START,STOP], to use part of a video
target_frames: null
overlay: mp4  # or gif, avi, mkv
