# Counts TAP results. With -v quiet=1 it prints only the failures and the totals.
/^ok .*# (skip|SKIP)/ { skipped++ }
/^ok / { passed++ }
/^not ok / { failed++ }
quiet ? /^not ok / : !/^1\.\.[0-9]+$/ { print; fflush() }
END {
    printf "%d passed, %d failed%s\n", passed - skipped, failed, skipped ? ", " skipped " skipped" : ""
    exit failed || !passed
}
