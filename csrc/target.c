/* Every micro-kernel, for one instruction set.
 *
 * The build compiles this file once for each target, with that target's flags
 * and with FSIC_TARGET and FSIC_LANES defined. Only the table has external
 * linkage, so wide code cannot leak into a narrower target.
 */
#include "bins.h"
#include "columns.h"
#include "gradient.h"
#include "gram.h"
#include "pairing.h"
#include "profiles.h"
#include "scores.h"
#include "tails.h"
#include "tiles.h"

#define JOIN(a, b) a##b
#define TABLE(target) JOIN(fsic_, target)
#define QUOTE(word) #word
#define NAME(target) QUOTE(target)

const fsic_kernels TABLE(FSIC_TARGET) = {
    .name = NAME(FSIC_TARGET),
    .features = features,
    .centre_block = centre_block,
    .gram = gram,
    .cross = cross,
    .weigh_block = weigh_block,
    .weighted_squares = weighted_squares,
    .tile_sums = tile_sums,
    .cell_scores = cell_scores,
    .single_tails = single_tails,
    .group_tails = group_tails,
    .weighted_inverses = weighted_inverses,
    .find_bins = find_bins,
    .centre_line = centre_line,
    .fit_column = fit_column,
    .cross_columns = cross_columns,
    .paired_sums = paired_sums,
};
