/* Every micro-kernel, for one instruction set.
 *
 * The build compiles this file once for each target, with that target's flags
 * and with FSIC_TARGET and FSIC_LANES defined. Only the table has external
 * linkage, so wide code cannot leak into a narrower target.
 */
#include "binned.h"
#include "bins.h"
#include "by_bin.h"
#include "extremes.h"
#include "glance.h"
#include "gradient.h"
#include "gram.h"
#include "pairing.h"
#include "profiles.h"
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
    .single_tails = single_tails,
    .group_tails = group_tails,
    .weighted_inverses = weighted_inverses,
    .harmonic_sums = harmonic_sums,
    .harmonic_tails = harmonic_tails,
    .find_bins = find_bins,
    .binned_products = binned_products,
    .order_deviance = order_deviance,
    .centre_line = centre_line,
    .paired_sums = paired_sums,
    .sums_by_bin = {sums_by_bin, single_sums_by_bin},
    .transpose_rows = transpose_rows,
    .widen_range = widen_range,
    .repeated_extremes = repeated_extremes,
    .sums_by_label = sums_by_label,
    .centre_bins = centre_bins,
    .bin_means = bin_means,
    .bin_covariances = bin_covariances,
    .norm_moments = norm_moments,
};
