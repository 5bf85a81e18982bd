title: Diabetes progression after one year
task: regression
data: predictions.csv
truth: progression
models: {ridge: {prediction: ridge}}
about:
  dataset: The diabetes data of Efron, Hastie, Johnstone and Tibshirani, as shipped with scikit-learn.
  limitations: The predictions are out of fold, from five models.
