# Times one R peer for speed.py: Rscript peers.R METHOD CURVES_FILE N M REPEATS COMPONENTS_FILE
arguments <- commandArgs(trailingOnly = TRUE)
method <- arguments[1]
n <- as.integer(arguments[3])
m <- as.integer(arguments[4])
points <- seq(0, 1, length.out = m)
columns <- matrix(readBin(arguments[2], "double", n * m), m, n)

if (method == "pca.fd") {
  package <- "fda"
  fit <- function() {
    basis <- fda::create.bspline.basis(c(0, 1), nbasis = 64)
    curves <- fda::fd(fda::project.basis(columns, points, basis), basis)
    fda::pca.fd(curves, nharm = 4, harmfdPar = fda::fdPar(basis, 2, 1e-5))
  }
  components <- function(result) fda::eval.fd(points, result$harmonics)
} else {
  package <- "refund"
  rows <- t(columns)
  fit <- function() refund::fpca.face(rows, argvals = points, npc = 4, knots = min(35, m %/% 2 - 1))
  components <- function(result) result$efunctions
}

suppressMessages(loadNamespace(package))
seconds <- Inf
for (run in seq_len(as.integer(arguments[5]))) {
  start <- Sys.time()
  result <- fit()
  seconds <- min(seconds, as.numeric(Sys.time() - start, units = "secs"))
}
writeBin(as.vector(components(result)), arguments[6])
cat(seconds, as.character(packageVersion(package)), "\n")
