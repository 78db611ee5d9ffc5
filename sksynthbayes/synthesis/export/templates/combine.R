# Fits a model to each synthetic data set, and combines the fits.
#
#   source("combine.R")
#   combine_analysis(function(rows) lm(y ~ x, data = rows))

n_datasets <- @n_datasets
size_ratio <- @size_ratio

# Reads a CSV file as text, without the apostrophes that guard against formulas.
read_text <- function(path) {
  rows <- read.csv(path, colClasses = "character", na.strings = "",
                   encoding = "UTF-8", check.names = FALSE)
  rows[] <- lapply(rows, function(text) sub("^'", "", text))
  rows
}

# Reads one data set, with the types and the levels of the code book.
read_dataset <- function(number, directory = ".") {
  book <- read_text(file.path(directory, "codebook.csv"))
  path <- file.path(directory, paste0("synthetic_", number, ".@extension"))
  rows <- as.data.frame(@r_reader)
  names(rows) <- unique(book[[1]])
  for (index in seq_along(rows)) {
    entries <- book[book[[1]] == names(rows)[index], ]
    values <- rows[[index]]
    rows[[index]] <- switch(entries$type[1],
      "category" = factor(values, entries$level, ordered = FALSE),
      "ordered category" = factor(values, entries$level, ordered = TRUE),
      "boolean" = values == 1,
      "date" = as.Date(values),
      "datetime" = as.POSIXct(values, tz = "UTC"),
      as.numeric(values)
    )
  }
  rows
}

# Both arguments have a row for each data set, and a column for each quantity.
combine_estimates <- function(estimates, variances, level = 0.95) {
  m <- nrow(estimates)
  centre <- colMeans(estimates)
  between <- apply(estimates, 2, var)
  within <- colMeans(variances)
  sd <- sqrt(pmax(between - within, size_ratio * within) + between / m)
  margin <- qt((1 + level) / 2, m - 1) * sd
  data.frame(mean = centre, sd = sd, lower = centre - margin,
             upper = centre + margin, dof = m - 1)
}

# fit_model takes a data frame, and returns a model that has coef() and vcov().
combine_analysis <- function(fit_model, level = 0.95, directory = ".") {
  estimates <- variances <- NULL
  for (number in seq_len(n_datasets)) {
    fit <- fit_model(read_dataset(number, directory))
    parameters <- names(coef(fit))
    if (is.null(parameters)) {
      stop("coef() of the model must be a named vector. Use combine_estimates().")
    }
    if (number > 1 && !identical(parameters, colnames(estimates))) {
      stop("Data set ", number, " gives other coefficients. Merge rare levels.")
    }
    estimates <- rbind(estimates, coef(fit))
    variances <- rbind(variances, diag(vcov(fit))[parameters])
  }
  combine_estimates(estimates, variances, level)
}
