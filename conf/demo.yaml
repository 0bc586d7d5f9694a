# Every method on simulated plays. Writes metrics.json and report.html.
defaults: [common, _self_]

effort: 1.0  # scales the gradient steps of every fit
