# The three ways in: a fresh process, a fork of a waiting one, and a user's own runner.

# Cuts off whatever a wrapper script or R's start-up printed. _job.py looks for both marks.
START_MARK <- "<<pytest-r-snapshot: start>>\n"
REPORT_MARK <- "<<pytest-r-snapshot: report>>\n"

# Compiling the code here would cost more than running it. Only the chunk gets the compiler.
JIT <- compiler::enableJIT(0L)

# Runs the job that lies in `folder`. The report is there only if the chunk came to an end.
run_in_folder <- function(folder) {
  job <- readRDS(file.path(folder, "job"))
  cat(START_MARK)
  report <- run_chunk(job, JIT)
  writeBin(charToRaw(report), file.path(folder, "report"))
}

# Job and report travel as hexadecimal, which survives any locale and any wrapper.
run_embedded <- function(hex_lines) {
  on.exit(compiler::enableJIT(JIT))
  for (locale in c("C.UTF-8", "en_US.UTF-8")) {
    if (!l10n_info()[["UTF-8"]]) suppressWarnings(Sys.setlocale("LC_CTYPE", locale))
  }
  hex <- paste(hex_lines, collapse = "")
  starts <- seq.int(1L, nchar(hex), by = 2L)
  job <- unserialize(as.raw(strtoi(substring(hex, starts, starts + 1L), 16L)))
  cat(START_MARK)
  report <- run_chunk(job, JIT)
  cat(REPORT_MARK, paste(charToRaw(report), collapse = ""), "\n", sep = "")
}

# R loads a function from disk at its first use. Done here, it is not done again in each fork.
warm_up <- function() {
  for (package in c("base", "compiler")) eapply(asNamespace(package), is.null, all.names = TRUE)
  for (name in c("mcparallel", "mcfork", "mcexit", "mcinteractive")) {
    get(name, asNamespace("parallel"))
  }
}

# Forks once for each line of the pipe "requests", and answers when that fork is gone.
serve <- function(folder) {
  loaded_before <- loadedNamespaces()
  options_before <- names(options())
  fork <- parallel::mcparallel
  signal <- tools::pskill
  warm_up()
  # A chunk must find R as a fresh process has it, without the packages that forking needs.
  # unloadNamespace() would also unload their C code, so they are only taken off the register.
  for (name in setdiff(loadedNamespaces(), loaded_before)) .Internal(unregisterNamespace(name))
  for (name in setdiff(names(options()), options_before)) options(structure(list(NULL), names = name))

  requests <- fifo(file.path(folder, "requests"), "r", blocking = TRUE)
  replies <- fifo(file.path(folder, "replies"), "w", blocking = TRUE)
  repeat {
    writeLines("", replies)
    # Forks share the name of the temporary folder, so each is given a new one.
    unlink(tempdir(), recursive = TRUE, force = TRUE)
    tempdir(check = TRUE)
    if (!length(readLines(requests, 1L))) break
    child <- fork(detached = TRUE, mc.set.seed = FALSE, {
      close(requests)
      close(replies)
      run_in_folder(folder)
      # Unlike the exit of a fork, this flushes files and closes devices, as a script's end does.
      quit("no")
    })
    pause <- 0.0005
    while (signal(child$pid, 0L)) Sys.sleep(pause <- min(pause * 1.1, 0.05))
  }
}
