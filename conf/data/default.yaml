tracks: null  # a file, folder or archive; without one, plays are simulated
labels: null  # a table of clip, label and optionally mirrored
views: null  # a table of clip, h11 ... h33
label: null  # the column that holds the class, if it is not called label
columns:  # the file's names for our columns, where they are not the usual ones
  clip: null
  track: null
  frame: null
  time: null
  x: null
  y: null
  left: null
  top: null
  width: null
  height: null
  participant: null
  role: null
decimal: null  # . or , for numbers such as 1,234
window: null  # frames in each clip cut from a long recording; for NFL plays 41 from the snap
cuts: null  # a table of start and end to cut by instead
step: null  # interpolate every so many frames
participants_only: false
ball: false  # keep the ball as a track
event: null  # NFL: the event that opens the window in place of the snap, or first
offset: 0  # NFL: frames from that event to the window
provider: null  # soccer: metrica, tracab, skillcorner ..., with data.tracks=[FILE,FILE]
video: null  # describe the boxes from this video, or from a folder with a video named for each clip
descriptor: gradients  # or flow, colour, silhouette, or several, as gradients+flow
first_frame: 0  # the number that the tracks give a video's first frame; 1 for MOTChallenge
repair_boxes: false  # join broken tracks and find missing boxes by colour and proximity
simulate:
  count: 200
  seed: 0
  frames: 41
  offence_only: false
  views: false
  filmed: false
