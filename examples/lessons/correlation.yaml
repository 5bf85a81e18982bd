title: Correlation is not agreement
task: regression
data: correlation.csv
truth: truth
models:
  shifted: {prediction: shifted}
  scaled: {prediction: scaled}
about: {dataset: Made up to show the point.}
