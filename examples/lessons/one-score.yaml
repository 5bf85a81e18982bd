title: One score hides the errors behind it
task: binary
data: one-score.csv
truth: truth
models:
  cautious: {prediction: cautious}
  sensitive: {prediction: sensitive}
about: {dataset: Made up to show the point.}
decision:
  model: sensitive
  reason: Its accuracy is lower, but it finds four of the five positives where the other finds one.
