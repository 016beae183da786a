/* Every micro-kernel, for one instruction set.
 *
 * The build compiles this file once for each target, with that target's flags
 * and with FSIC_TARGET and FSIC_LANES defined. Only the table has external
 * linkage, so wide code cannot leak into a narrower target.
 */
#include "columns.h"
#include "gradient.h"
#include "gram.h"
#include "pairing.h"
#include "profiles.h"
#include "scores.h"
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
    .fit_column = fit_column,
    .cross_columns = cross_columns,
    .paired_sums = paired_sums,
};
