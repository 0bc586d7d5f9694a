# Follow the corners of a video. Writes tracks.csv.
defaults: [common, _self_]

video: null  # a video file or a folder of images
tracker: {}  # settings of gmm_torch.video.corner_table, such as tracker.corners=100 or tracker.min_travel=2
