* Runs an estimation command on each synthetic data set, and combines the fits.
* It replaces the data in memory. From this directory:
*
*   do combine.do
*   combine_analysis regress y x
*
* To prepare variables first, pass the name of a program that ends with the command.

capture program drop combine_analysis
program combine_analysis, rclass
    version 14
    forvalues number = 1/@n_datasets {
        local path "synthetic_`number'.@extension"
        quietly @stata_reader
        quietly `0'
        local parameters : colfullnames e(b)
        if `number' == 1 {
            local expected `"`parameters'"'
            mata: estimates = variances = J(0, cols(st_matrix("e(b)")), .)
        }
        if `"`parameters'"' != `"`expected'"' {
            display as error "Data set `number' gives other coefficients. Merge rare levels."
            exit 459
        }
        mata: estimates = estimates \ st_matrix("e(b)")
        mata: variances = variances \ diagonal(st_matrix("e(V)"))'
    }
    tempname table
    mata: st_matrix("`table'", combine_estimates(estimates, variances, `c(level)' / 100))
    matrix rownames `table' = `expected'
    matrix colnames `table' = mean sd lower upper dof
    matlist `table'
    return matrix table = `table'
end

capture mata: mata drop combine_estimates()
mata:
real matrix combine_estimates(real matrix estimates, real matrix variances, real scalar level)
{
    m = rows(estimates)
    centre = mean(estimates)'
    between = diagonal(variance(estimates))
    within = mean(variances)'
    sd = sqrt(rowmax((between - within, @size_ratio * within)) + between / m)
    margin = invttail(m - 1, (1 - level) / 2) * sd
    return((centre, sd, centre - margin, centre + margin, J(rows(sd), 1, m - 1)))
}
end
