package figure

import (
	"fmt"
	"image"
	"image/color"
	"io"
	"math"
	"strings"

	"codeberg.org/go-fonts/liberation/liberationsansregular"
	"codeberg.org/go-pdf/fpdf"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// WritePDF gives each chart a page of its own size, for \includegraphics[page=N].
func WritePDF(w io.Writer, charts []Chart) error {
	doc := fpdf.NewCustom(&fpdf.InitType{UnitStr: "pt"})
	doc.AddUTF8FontFromBytes(pdfFont, "", liberationsansregular.TTF)
	doc.SetCreator("speceval", false)
	for _, chart := range charts {
		chart = chart.withNames(spellMissing)
		height := chart.height()
		doc.AddPageFormat("P", fpdf.SizeType{Wd: width.Points(), Ht: height.Points()})
		doc.Bookmark(chart.Name, 0, 0)
		page := &pdfPage{doc}
		page.Push()
		chart.draw(draw.NewCanvas(page, width, height))
		page.Pop()
	}
	return doc.Output(w)
}

const pdfFont = "LiberationSans"

// spellMissing gives the code points of characters that the embedded font lacks.
func spellMissing(name string) string {
	var out strings.Builder
	for _, r := range name {
		if !inTypeface(r) {
			fmt.Fprintf(&out, "[U+%04X]", r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// pdfPage is the part of vg.Canvas that charts use. Gonum's own PDF canvas garbles all text but
// ASCII, embeds the whole font, and has one page size.
type pdfPage struct{ doc *fpdf.Fpdf }

// at undoes fpdf's flip of the vertical axis.
func (p *pdfPage) at(point vg.Point) (x, y float64) {
	_, height := p.doc.GetPageSize()
	return point.X.Points(), height - point.Y.Points()
}

func (p *pdfPage) SetLineWidth(w vg.Length) { p.doc.SetLineWidth(w.Points()) }

func (p *pdfPage) SetLineDash(pattern []vg.Length, offset vg.Length) {
	dashes := make([]float64, len(pattern))
	for i, dash := range pattern {
		dashes[i] = dash.Points()
	}
	p.doc.SetDashPattern(dashes, offset.Points())
}

func (p *pdfPage) SetColor(c color.Color) {
	rgb := color.RGBAModel.Convert(c).(color.RGBA)
	r, g, b := int(rgb.R), int(rgb.G), int(rgb.B)
	p.doc.SetDrawColor(r, g, b)
	p.doc.SetFillColor(r, g, b)
	p.doc.SetTextColor(r, g, b)
}

func (p *pdfPage) Rotate(radians float64) {
	sin, cos := math.Sincos(radians)
	p.doc.Transform(fpdf.TransformMatrix{A: cos, B: sin, C: -sin, D: cos})
}

func (p *pdfPage) Translate(by vg.Point) {
	p.doc.Transform(fpdf.TransformMatrix{A: 1, D: 1, E: by.X.Points(), F: by.Y.Points()})
}

func (p *pdfPage) Scale(x, y float64)  { p.doc.Transform(fpdf.TransformMatrix{A: x, D: y}) }
func (p *pdfPage) Push()               { p.doc.TransformBegin() }
func (p *pdfPage) Pop()                { p.doc.TransformEnd() }
func (p *pdfPage) Stroke(path vg.Path) { p.paint(path, "D") }
func (p *pdfPage) Fill(path vg.Path)   { p.paint(path, "F") }

// paint knows only straight lines, which is all that charts are made of.
func (p *pdfPage) paint(path vg.Path, style string) {
	for _, part := range path {
		switch part.Type {
		case vg.MoveComp:
			p.doc.MoveTo(p.at(part.Pos))
		case vg.CloseComp:
			p.doc.ClosePath()
		default:
			p.doc.LineTo(p.at(part.Pos))
		}
	}
	p.doc.DrawPath(style)
}

func (p *pdfPage) FillString(face font.Face, point vg.Point, text string) {
	p.doc.SetFont(pdfFont, "", face.Font.Size.Points())
	x, y := p.at(point)
	p.doc.Text(x, y, text)
}

func (p *pdfPage) DrawImage(vg.Rectangle, image.Image) {
	p.doc.SetErrorf("a chart cannot hold an image")
}
