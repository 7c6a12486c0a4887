#include "backtrace/fde.h"

#include <dwarf.h>

enum { FORMAT_MASK = 0x0f };

/* One row of the sorted table in .eh_frame_hdr, relative to that header. */
struct table_row {
    int32_t function, fde;
};

static uint64_t read_number(struct reader *bytes, uint8_t encoding)
{
    switch (encoding & FORMAT_MASK) {
    case DW_EH_PE_uleb128:
        return read_unsigned(bytes);
    case DW_EH_PE_sleb128:
        return (uint64_t)read_signed(bytes);
    case DW_EH_PE_udata2:
        return read_fixed(bytes, 2);
    case DW_EH_PE_sdata2:
        return (uint64_t)(int16_t)read_fixed(bytes, 2);
    case DW_EH_PE_udata4:
        return read_fixed(bytes, 4);
    case DW_EH_PE_sdata4:
        return (uint64_t)(int32_t)read_fixed(bytes, 4);
    default:
        return read_fixed(bytes, 8);
    }
}

static struct reader rest_of(struct reader module, uintptr_t address)
{
    bool inside = address >= module.at && address < module.end;
    return (struct reader){ inside ? address : module.end, module.end };
}

static struct reader entry_at(struct reader module, uintptr_t address)
{
    struct reader rest = rest_of(module, address);
    return read_take(&rest, read_fixed(&rest, 4));
}

static const struct table_row *find_row(uintptr_t instruction, uintptr_t header,
                                        struct reader module)
{
    struct reader bytes = rest_of(module, header);
    uint8_t version = read_next(&bytes), pointer_encoding = read_next(&bytes);
    uint8_t count_encoding = read_next(&bytes), row_encoding = read_next(&bytes);
    if (version != 1 || row_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
        return NULL;
    read_number(&bytes, pointer_encoding);
    uint64_t count = read_number(&bytes, count_encoding);
    if (count == 0 || count > (bytes.end - bytes.at) / sizeof(struct table_row))
        return NULL;
    const struct table_row *row = (const struct table_row *)bytes.at;
    for (; count > 1; count -= count / 2)
        if (header + (uintptr_t)row[count / 2].function <= instruction)
            row += count / 2;
    return row;
}

/* Reads what entries share. Gives the encoding of their addresses, and whether they carry data. */
static bool read_cie(struct fde *fde, struct reader cie, uint32_t mark, uint8_t *encoding,
                     bool *has_data)
{
    if (cie.at == cie.end || read_fixed(&cie, 4) != mark)
        return false;
    uint8_t version = read_next(&cie);
    struct reader letters = cie;
    while (read_next(&cie)) {
    }
    if (version >= 4)
        read_take(&cie, 2); /* the sizes of an address and of a segment */
    fde->code_alignment = read_unsigned(&cie);
    fde->data_alignment = read_signed(&cie);
    read_unsigned(&cie); /* the column of the return address, which the ABI fixes */

    uint8_t letter = read_next(&letters);
    *has_data = letter == 'z';
    if (letter && !*has_data)
        return false;
    struct reader data = read_take(&cie, *has_data ? read_unsigned(&cie) : 0);
    while (letter && (letter = read_next(&letters))) {
        if (letter == 'R')
            *encoding = read_next(&data);
        else if (letter == 'P')
            read_number(&data, read_next(&data));
        else if (letter == 'L')
            read_next(&data);
        else if (letter == 'S')
            fde->is_signal_frame = true;
    }
    fde->common_program = cie;
    return true;
}

bool fde_read(struct fde *fde, const struct frame_section *section, uintptr_t address)
{
    *fde = (struct fde){ 0 };
    struct reader entry = entry_at(section->bytes, address);
    uintptr_t link_at = entry.at;
    uint32_t link = (uint32_t)read_fixed(&entry, 4);
    uint32_t cie_mark = section->is_debug_frame ? UINT32_MAX : 0;
    uintptr_t cie = section->is_debug_frame ? section->bytes.at + link : link_at - link;
    uint8_t encoding = DW_EH_PE_absptr;
    bool has_data;
    if (link == cie_mark ||
        !read_cie(fde, entry_at(section->bytes, cie), cie_mark, &encoding, &has_data))
        return false;
    uintptr_t base = encoding & DW_EH_PE_pcrel ? entry.at : section->load_bias;
    uint64_t offset = read_number(&entry, encoding);
    fde->function = base + offset;
    fde->size = read_number(&entry, encoding);
    if (has_data)
        read_take(&entry, read_unsigned(&entry));
    fde->program = entry;
    /* The linker leaves zero for a function that it has dropped. */
    return offset != 0 || !section->is_debug_frame;
}

bool fde_find(struct fde *fde, uintptr_t instruction, uintptr_t header, struct reader module)
{
    const struct table_row *row = find_row(instruction, header, module);
    if (!row ||
        !fde_read(fde, &(struct frame_section){ .bytes = module }, header + (uintptr_t)row->fde))
        return false;
    fde->function = header + (uintptr_t)row->function;
    return instruction - fde->function < fde->size;
}
