# Run one chunk as the R console would, and describe how it went.
#
# These functions live in an environment whose parent is base, so a chunk neither sees them nor
# changes what they call. The file is ASCII, because a user's own runner may be in any locale.

SEED <- 1L
MAX_WARNINGS <- 50L
R_VERSION <- paste0(R.version$major, ".", R.version$minor)

# These cut off whatever a wrapper script or R's start-up prints. job.py looks for both marks.
START_MARK <- "<<pytest-r-snapshot: start>>\n"
END_MARK <- "<<pytest-r-snapshot: end>>\n"

# Compiling the code here would cost more than running it. Only the chunk gets the compiler.
JIT <- compiler::enableJIT(0L)

# The chunk as one braced call, or NULL if its braces do not balance.
parse_block <- function(code, keep_source) {
  parsed <- parse(text = paste0("{", code, "\n}"), keep.source = keep_source, encoding = "UTF-8")
  if (length(parsed) == 1L && identical(parsed[[1L]][[1L]], quote(`{`))) parsed[[1L]]
}

# Inside braces `else` may start a line, and chunks written for a braced wrapper rely on it.
parse_statements <- function(code) {
  tryCatch(
    as.list(parse(text = code, keep.source = FALSE, encoding = "UTF-8")),
    error = function(problem) {
      block <- tryCatch(parse_block(code, FALSE), error = function(also) NULL)
      if (is.null(block)) problem else as.list(block)[-1L]
    }
  )
}

# Every call under `plain`, with the line of the statement that holds it. The chunk runs without
# source references, which would change how its functions print, so lines come from a twin tree.
calls_with_lines <- function(plain, sourced, line) {
  if (!is.call(plain)) return(list())
  refs <- attr(sourced, "srcref")
  inner <- lapply(seq_along(plain), function(i) {
    calls_with_lines(plain[[i]], sourced[[i]], if (is.list(refs)) refs[[i]][[1L]] else line)
  })
  c(list(list(call = plain, line = line)), unlist(inner, recursive = FALSE))
}

# The line of the innermost of `calls` that the chunk spells once, then that of the statement.
locate <- function(code, statement, calls) {
  sourced <- suppressWarnings(parse_block(code, TRUE))
  outer <- attr(sourced, "srcref")[[statement + 1L]][[1L]]
  known <- calls_with_lines(suppressWarnings(parse_block(code, FALSE)), sourced, outer)
  for (call in rev(calls)) {
    lines <- unique(unlist(lapply(known, function(each) if (identical(each$call, call)) each$line)))
    if (length(lines) == 1L) return(unique(c(lines, outer)))
  }
  outer
}

note_json <- function(kind, message, lines, part) {
  sprintf(
    '{"kind": "%s", "message": %s, "lines": %s, "part": %d}',
    kind, message_cells(paste(message, collapse = "\n")), inline(lines), part - 1L
  )
}

# Kept for as long as the same packages are loaded, so that a fork seldom has to work it out.
loaded <- described <- NULL
packages_json <- function() {
  if (!identical(loaded, loaded <<- loadedNamespaces())) {
    versions <- vapply(loaded, function(name) getNamespaceVersion(name)[[1L]], "")
    described <<- paste0('"', loaded, '": "', versions, '"', collapse = ", ")
  }
  described
}

report_json <- function(notes, more) {
  sprintf(
    '{"r": "%s", "collation": "%s", "packages": {%s}, "notes": %s%s}',
    R_VERSION, Sys.getlocale("LC_COLLATE"), packages_json(), inline(notes), more
  )
}

# Sparse matrices and integer64 are only numbers without the methods of their packages. A file
# arrives as its bytes, and the chunk gets the path of a copy.
take_inputs <- function(inputs) {
  take <- function(x) {
    if (is.list(x) && !is.object(x)) x[] <- lapply(x, take) else if (is.list(x)) lapply(x, take)
    if (inherits(x, "input_file")) {
      writeBin(c(unclass(x)), path <- tempfile(fileext = attr(x, "ext")))
      return(path)
    }
    if (isS4(x)) suppressPackageStartupMessages(library("Matrix"))
    if (inherits(x, "integer64")) suppressPackageStartupMessages(library("bit64"))
    x
  }
  list2env(take(inputs), globalenv())
}

hex_of <- function(value, path) {
  if (!is.null(path)) {
    if (!file.exists(path)) unfit("The chunk wrote no file. Write to the path in output_file.")
    value <- readBin(path, "raw", file.size(path))
  }
  if (!is.raw(value)) unfit("The chunk's value is not a raw vector. End it with one.")
  paste(value, collapse = "")
}

# Printed from a child of the global environment, so that the chunk's own methods are found.
print_as_console <- function(value) {
  show <- if (isS4(value)) quote(methods::show(x)) else quote(base::print(x))
  eval(show, list(x = value), globalenv())
}

# Print each visible result, the last only if asked, and return the last.
#
# All statements share one eval(), so that on.exit() waits for the end of the chunk. Only primitives
# wrap them, since a function of ours would be named in R's error messages.
run_statements <- function(statements, print_last, before_each) {
  state <- new.env()
  show <- function() if (isTRUE(state$last$visible)) print_as_console(state$last$value)
  advance <- function() {
    show()
    # A second reference would make R copy the value when the next statement changes it.
    state$last <- NULL
    before_each()
  }
  steps <- lapply(statements, function(statement) {
    result <- as.call(list(.Internal, call("withVisible", statement)))
    list(as.call(list(advance)), as.call(list(`[[<-`, state, "last", result)))
  })
  finish <- function() {
    if (print_last) show()
    state
  }
  program <- as.call(c(`{`, unlist(steps, recursive = FALSE), as.call(list(finish))))
  ended <- withVisible(eval(program, globalenv()))
  if (!identical(ended$value, state)) {
    # The chunk called return().
    state$last <- ended
    finish()
  }
  state$last$value
}

# Returns one line of JSON, the report, followed by the stored form of what the job wants.
#
# The job's code has parts: any set-up, and last the chunk. `observed` adds fields to the report.
run_chunk <- function(job, observed = function() "") {
  notes <- warned <- said <- character()
  index <- part <- 0L
  failure <- NULL
  is_expected <- function() job$wants == "outcome" && part == length(job$code) && index > 0L
  note <- function(kind, message, calls = NULL) {
    lines <- if (index > 0L && !is.null(calls)) locate(job$code[[part]], index, calls)
    notes <<- c(notes, note_json(kind, message, lines, part))
    NULL
  }

  on_condition <- function(condition) {
    # warning(e) passes on an error as a warning, and leaves its class as it is.
    is_warning <- inherits(condition, "warning") || identical(sys.function(-4L), warning)
    if (!is_warning) {
      failure <<- condition
    } else if (getOption("warn") %in% 0:1 && !is.null(findRestart("muffleWarning"))) {
      key <- paste(index, conditionMessage(condition), collapse = " ")
      if (is_expected()) {
        said <<- union(said, conditionMessage(condition))
      } else if (!key %in% warned && length(warned) < MAX_WARNINGS) {
        warned <<- c(warned, key)
        note("warning", conditionMessage(condition), c(sys.calls(), conditionCall(condition)))
      }
      invokeRestart("muffleWarning")
    }
  }

  # tryCatch() would also stop at an error that is only passed to message() or warning().
  on_error <- function() invokeRestart("chunk_failed", geterrmessage(), sys.calls())

  parse_part <- function() {
    index <<- 0L
    part <<- part + 1L
    statements <- parse_statements(job$code[[part]])
    if (inherits(statements, "error")) note("syntax", conditionMessage(statements)) else statements
  }

  run_part <- function(statements, print_last) {
    on.exit(compiler::enableJIT(0L))
    compiler::enableJIT(JIT)
    run_statements(statements, print_last, function() {
      index <<- index + 1L
      # Checked each time, as rm(list = ls(all.names = TRUE)) throws the seed away.
      if (!exists(".Random.seed", globalenv(), inherits = FALSE)) set.seed(SEED)
    })
  }

  evaluate <- function() {
    sinks <- sink.number()
    undivert <- function() while (sink.number() > sinks) sink()
    on.exit(undivert())
    while (!is.null(statements <- parse_part()) && part < length(job$code)) {
      sink(nullfile())
      run_part(statements, FALSE)
      undivert()
    }
    if (is.null(statements)) return(NULL)
    if (job$wants != "text" && !length(statements)) return(note("error", "The chunk holds no code."))
    if (job$wants == "answers") return(answer_each(statements, job$inputs))
    take_inputs(job$inputs)
    path <- if (job$wants == "file") assign("output_file", tempfile(fileext = job$ext), globalenv())
    value <- run_part(statements, job$wants == "text")
    if (sink.number() > sinks) {
      return(note("error", "The chunk left its output diverted. Close the sink with sink()."))
    }
    stored <<- switch(job$wants,
      text = "",
      value = ,
      outcome = document(answer_fields(value, said)),
      hex_of(value, path)
    )
  }

  stored <- ""
  before <- options(
    width = 200L,
    error = as.call(list(on_error)),
    showErrorCalls = FALSE,
    device = function(...) grDevices::pdf(NULL)
  )
  on.exit(options(before))
  # No handler can run on a stack that is full, so that one error is caught after unwinding.
  on_overflow <- function(problem) note("error", conditionMessage(problem), list())
  on_unstorable <- function(problem) note("unstorable", conditionMessage(problem), list())
  withRestarts(
    withCallingHandlers(
      tryCatch(evaluate(), stackOverflowError = on_overflow, unstorable = on_unstorable),
      condition = on_condition
    ),
    chunk_failed = function(message, calls) {
      if (is_expected()) {
        stored <<- document(error_fields(conditionMessage(failure)))
      } else {
        note("error", message, c(calls, if (inherits(failure, "error")) conditionCall(failure)))
      }
    }
  )
  paste0(report_json(notes, observed()), "\n", stored)
}
