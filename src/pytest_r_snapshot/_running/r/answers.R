# Run one chunk on many inputs, for a search. A fork for each would cost more than Hypothesis does.
#
# So R is put back by hand after each input. What packages keep to themselves is out of reach
# here; asking.py notices that, and then gives each input a process of its own.

ANSWER_MARK <- "<<pytest-r-snapshot: answer>>"
# Taken before watch.R changes it.
list_files <- list.files

# Returns a function that gives an environment back the variables that it has now.
keep_variables <- function(env) {
  saved <- as.list.environment(env, all.names = TRUE)
  function() {
    if (identical(as.list.environment(env, all.names = TRUE), saved)) return()
    .Internal(remove(names(env), env, FALSE))
    list2env(saved, env)
  }
}

# The same for the session, with every environment that the set-up made, such as a closure's.
keep_state <- function() {
  environments <- list(globalenv())
  serialize(as.list(globalenv(), all.names = TRUE), NULL, refhook = function(found) {
    if (is.environment(found) && !environmentIsLocked(found)) environments <<- c(environments, found)
    NULL
  })
  restorers <- lapply(unique(environments), keep_variables)
  look <- function() {
    list(
      as.list(.Options), search(), .Internal(Sys.getenv(character(), "")), getwd(), Sys.getlocale(),
      getAllConnections(), list_files(tempdir(), all.files = TRUE, full.names = TRUE, no.. = TRUE)
    )
  }
  before <- look()
  variables <- Sys.getenv()
  locale <- sapply(c("LC_COLLATE", "LC_CTYPE", "LC_TIME", "LC_MONETARY", "LC_NUMERIC"), Sys.getlocale)
  sinks <- sink.number()
  loaded <- loadedNamespaces()
  function() {
    for (restore in restorers) restore()
    if (identical(now <- look(), before)) return()
    while (sink.number() > sinks) sink()
    added <- setdiff(names(now[[1L]]), names(before[[1L]]))
    # A package that has been loaded stays so, and needs the options that it set as it loaded.
    is_new <- length(loaded) != length(loaded <<- loadedNamespaces())
    options(c(before[[1L]], if (!is_new) sapply(added, function(name) NULL, simplify = FALSE)))
    for (name in setdiff(now[[2L]], before[[2L]])) detach(name, character.only = TRUE, force = TRUE)
    Sys.unsetenv(setdiff(names(Sys.getenv()), names(variables)))
    do.call(Sys.setenv, as.list(variables))
    setwd(before[[4L]])
    for (category in names(locale)) suppressWarnings(Sys.setlocale(category, locale[[category]]))
    for (number in setdiff(getAllConnections(), before[[6L]])) close(getConnection(number))
    unlink(setdiff(now[[7L]], before[[7L]]), recursive = TRUE)
    before <<- look()
  }
}

answer_each <- function(statements, examples) {
  program <- as.call(c(`{`, statements))
  if (!exists(".Random.seed", globalenv(), inherits = FALSE)) set.seed(SEED)
  restore <- keep_state()
  for (inputs in examples) {
    take_inputs(inputs)
    said <- NULL
    on_warning <- function(condition) {
      if (getOption("warn") < 2L) {
        if (getOption("warn") >= 0L) said <<- union(said, conditionMessage(condition))
        tryInvokeRestart("muffleWarning")
      }
    }
    fields <- NULL
    value <- tryCatch(
      withCallingHandlers(eval(program, globalenv()), warning = on_warning),
      error = function(problem) fields <<- error_fields(conditionMessage(problem))
    )
    if (is.null(fields)) fields <- answer_fields(value, said)
    restore()
    cat(ANSWER_MARK, "{", paste(fields, collapse = ", "), "}", ANSWER_MARK, sep = "")
    flush(stdout())
  }
}
