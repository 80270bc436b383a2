# The ways in for the built-in runners: a fresh process, and a fork of a waiting one.

# Taken before watch.R changes it.
own_file <- file

# closeAllConnections() without its garbage collection, which is slow in a fork.
close_connections <- function() {
  if (sink.number(type = "message") != 2L) sink(type = "message")
  for (number in getAllConnections()[-(1:3)]) try(close(getConnection(number)), silent = TRUE)
}

# R itself only warns, as it starts, and goes on in the C locale.
require_locale <- function() {
  for (category in c("LC_CTYPE", "LC_COLLATE", "LC_TIME", "LC_MONETARY")) {
    asked <- Sys.getenv(c("LC_ALL", category, "LANG"))
    asked <- asked[nzchar(asked)][1L]
    if (!asked %in% c(NA, "C", "POSIX") && Sys.getlocale(category) == "C") {
      stop(call. = FALSE, sprintf(
        "%s is %s, and this machine lacks that locale. Install it, or choose one from `locale -a`.",
        names(asked), asked
      ))
    }
  }
}

run_once <- function(folder) {
  require_locale()
  start_watching()
  run_in_folder(folder)
}

# Runs the job that lies in `folder`. The report is there only if the chunk came to an end.
run_in_folder <- function(folder) {
  job <- unserialize(source <- own_file(file.path(folder, "job"), "rb", raw = TRUE))
  close.connection(source)
  cat(START_MARK)
  report <- run_chunk(job, observations)
  # A fork's exit would lose what these still hold, and quit() costs ten times the whole fork.
  close_connections()
  if (length(.Devices) > 1L) grDevices::graphics.off()
  cat(END_MARK)
  writeBin(charToRaw(report), target <- own_file(file.path(folder, "report"), "wb"))
  close.connection(target)
}

# R loads a function from disk at its first use. Done here, it is not done again in each fork.
warm_up <- function() {
  for (package in c("base", "compiler")) eapply(asNamespace(package), is.null, all.names = TRUE)
  for (name in c("mcparallel", "mcfork", "mcexit", "mcinteractive")) {
    get(name, asNamespace("parallel"))
  }
}

# A chunk must find R as a fresh process has it, without the packages that forking needs.
# unloadNamespace() would also unload their C code, so they are only taken off the register.
forget <- function(packages, option_names) {
  for (name in packages) .Internal(unregisterNamespace(name))
  options(sapply(option_names, function(name) NULL, simplify = FALSE))
}

# Runs one job for each line on the pipe "requests", and answers on "replies" with its number.
#
# Forking and exiting each take as long as a small chunk. So a fork is made before it is needed,
# and answers for itself before it exits. The server answers again once the fork is gone, which
# is the only answer for a chunk that quit or crashed.
serve <- function(folder) {
  require_locale()
  loaded_before <- loadedNamespaces()
  options_before <- names(options())
  fork <- parallel::mcparallel
  signal <- tools::pskill
  warm_up()
  forget(setdiff(loadedNamespaces(), loaded_before), setdiff(names(options()), options_before))
  packages_json()
  # Without this folder, each fork makes one of its own.
  unlink(tempdir(), recursive = TRUE)
  start_watching()

  open_pipe <- function(name, mode) fifo(file.path(folder, name), mode, blocking = TRUE)
  requests <- open_pipe("requests", "r")
  replies <- open_pipe("replies", "wb")
  taken <- open_pipe("taken", "w+b")
  answer <- function(pipe, number, pid) {
    writeBin(charToRaw(sprintf("%d %d\n", number, pid)), pipe)
  }
  fork_for <- function(number) {
    fork(detached = TRUE, mc.set.seed = FALSE, {
      tempdir(check = TRUE)
      has_job <- length(readLines(requests, 1L)) > 0L
      writeBin(has_job, taken)
      if (has_job) {
        for (pipe in list(requests, replies, taken)) close.connection(pipe)
        run_in_folder(folder)
        answer(open_pipe("replies", "wb"), number, Sys.getpid())
      }
      unlink(tempdir(), recursive = TRUE, force = TRUE)
    })$pid
  }

  number <- 0L
  answer(replies, number, 0L)
  waiting <- fork_for(1L)
  while (readBin(taken, "logical")) {
    number <- number + 1L
    running <- waiting
    waiting <- fork_for(number + 1L)
    pause <- 0.0005
    while (signal(running, 0L)) Sys.sleep(pause <- min(pause * 1.1, 0.05))
    answer(replies, number, 0L)
  }
}
